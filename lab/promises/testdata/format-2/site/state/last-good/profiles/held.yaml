mac: 52:54:00:aa:bb:08
role: worker
