name: pasaje

services:
  pasaje:
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - data:/var/lib/pasaje
      - cache:/var/cache/pasaje
    restart: unless-stopped
    init: true # Reaps PostgreSQL, which detaches from the process that starts it.
    stop_grace_period: 1m # For requests to end and PostgreSQL to write its checkpoint.
    shm_size: 256mb # PostgreSQL's parallel queries can outgrow the default 64 MB.

volumes:
  data:
  cache:
