labels: {site: frozen}
vars: {rack: r1}
