mac: 52:54:00:aa:bb:03
role: worker
overwrite: true
