# The store is the embedded one, in /var/lib/flotilla.
listen: ":4443"
auto-tls: true
