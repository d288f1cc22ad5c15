# A job: it runs once for each release, and the service's new revision waits for it.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: shop-migrate
spec:
  dependsOn: [shop-db]
  artifacts:
    shop:
      url: https://downloads.example.com/shop-199d915b8d27.tar.gz
      sha256: "199d915b8d272ca147ba25417f0adae64d7c7efc14c736ebacdfcdf58a2e500b"
      unpack: true
  secrets:
    db-password:
      age: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA3Ym0ycTVCTlJzWXdVUXRR
        amVRQzc2TGNXejJPaTF2ckNyYmU5a3dZcW5ZCjBZc3h4SDE5ejhDQjJiZUlTclNW
        dHpiRWdJcjRwbzduMGZ5L1ovSVFnZW8KLS0tIFVUT0tXZ3dZRmRMUG9IT1cxRms2
        Y3A4NDMxNSsvb3dZSnNtdm14d3BoclkKxYLdo2cn0MRc2hLmIxaFkcocD+7rNbWB
        MS48e87x9XNlFKVrt0kj0fg1vvPB0/llghk3Iza71Gu6FkNWyo/2KQ==
        -----END AGE ENCRYPTED FILE-----
  endpoints:
    db: { unit: shop-db, port: redis, line: "{address} {port}" }
  content: |
    [Service]
    Type=oneshot
    DynamicUser=yes
    Environment=DB_ENDPOINTS=%S/flotilla/endpoints/%n/db
    ExecStart=%S/flotilla/artifacts/%n/shop/shop migrate
