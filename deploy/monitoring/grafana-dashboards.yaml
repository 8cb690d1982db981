apiVersion: 1
providers:
  - {name: limner, type: file, options: {path: /etc/limner}}
