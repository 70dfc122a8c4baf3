mac: 52:54:00:aa:bb:09
role: worker
adopt: true
