mac: 52:54:00:aa:bb:05
role: worker
