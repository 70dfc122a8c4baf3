mac: 52:54:00:aa:bb:0b
boot: always
