store: https://server:4443
token-file: join.token
