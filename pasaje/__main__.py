from pasaje.cli import main

main()
