mac: 52:54:00:aa:bb:04
group: storage
vars: {rack: r2}
disk: auto
