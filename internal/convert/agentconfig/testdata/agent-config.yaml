apiVersion: v1beta1
kind: AgentConfig
metadata:
  name: okd
rendezvousIP: 198.18.0.11
additionalNTPSources:
  - 198.18.0.5
  - time.example.com
hosts:
  - hostname: cp0
    rootDeviceHints:
      wwn: "0x6b8ca3a0e7f1d2002c4a9b7e11f05d3a"
    interfaces:
      - name: storage
        macAddress: 52:54:00:aa:cc:11
      - name: uplink
        macAddress: 52:54:00:AA:BB:11
    networkConfig:
      interfaces:
        - name: storage
          type: ethernet
          ipv4:
            enabled: true
            address:
              - ip: 10.9.0.11
                prefix-length: 24
        - name: uplink
          type: ethernet
          state: up
          mac-address: 52:54:00:aa:bb:11
          ipv4:
            enabled: true
            dhcp: false
            address:
              - ip: 198.18.0.111
                prefix-length: 24
              - ip: 198.18.0.11
                prefix-length: 24
          ipv6:
            enabled: true
            address:
              - ip: fd00:18::11
                prefix-length: 64
      dns-resolver:
        config:
          server: [198.18.0.53, "fd00:18::53"]
          search: [example.com]
      routes:
        config:
          - destination: 10.10.0.0/16
            next-hop-address: 10.9.0.1
            next-hop-interface: storage
          - destination: 0.0.0.0/0
            next-hop-address: 198.18.0.254
            next-hop-interface: uplink
            table-id: 254
  - hostname: w0
    role: worker
    rootDeviceHints:
      minSizeGigabytes: 480
      rotational: false
    interfaces:
      - name: nic0
        macAddress: 52:54:00:aa:bb:21
      - name: nic1
        macAddress: 52:54:00:aa:bb:22
    networkConfig:
      interfaces:
        - name: bond0.100
          type: vlan
          vlan:
            base-iface: bond0
            id: 100
          ipv4:
            enabled: true
            address:
              - ip: 198.18.100.21
                prefix-length: 24
        - name: bond0
          type: bond
          mtu: 9000
          ipv4:
            enabled: false
          ipv6:
            enabled: false
          link-aggregation:
            mode: 802.3ad
            options:
              lacp_rate: fast
              use_carrier: true
            port: [nic0, nic1]
      routes:
        config:
          - destination: 0.0.0.0/0
            next-hop-address: 198.18.100.1
            next-hop-interface: bond0.100
  - interfaces:
      - name: eno1
        macAddress: 52:54:00:aa:bb:31
    rootDeviceHints:
      deviceName: /dev/sda
