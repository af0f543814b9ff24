currency: USD
prices:
  - {resource: nvidia.com/gpu, perHour: 1.10}
  - {resource: nvidia.com/gpu, flavor: a100, perHour: 2.50}
  - {resource: nvidia.com/gpu, flavor: a100, perHour: 2.10, from: 2026-04-01}
  - {resource: cpu, perHour: 0.03}
  - {resource: memory, per: 1Gi, perHour: 0.004}
