# The demo's prices. They are made up.
currency: USD
prices:
  - {resource: nvidia.com/gpu, flavor: a100, perHour: 2.5}
  - {resource: nvidia.com/gpu, flavor: l4, perHour: 0.7}
  - {resource: cpu, perHour: 0.035}
  - {resource: cpu, flavor: spot, perHour: 0.012}
  - {resource: memory, per: 1Gi, perHour: 0.004}
  - {resource: requests.cpu, perHour: 0.035}
  - {resource: requests.memory, per: 1Gi, perHour: 0.004}
