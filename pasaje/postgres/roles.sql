-- Patroni runs this once, on the first leader.
\getenv owner_password OWNER_PASSWORD
\getenv login_password LOGIN_PASSWORD
CREATE ROLE pasaje_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE pasaje_app NOLOGIN;
CREATE ROLE pasaje_worker NOLOGIN;
CREATE ROLE pasaje_sign_in NOLOGIN;
CREATE ROLE pasaje_login LOGIN NOINHERIT PASSWORD :'login_password';
GRANT pasaje_app, pasaje_worker, pasaje_sign_in TO pasaje_owner, pasaje_login;
CREATE DATABASE pasaje OWNER pasaje_owner ENCODING 'UTF8' TEMPLATE template0;
GRANT CONNECT ON DATABASE pasaje TO pasaje_login;
\connect pasaje
CREATE EXTENSION vector;
