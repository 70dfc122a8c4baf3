group: storage
