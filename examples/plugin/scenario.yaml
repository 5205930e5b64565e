seconds: 0.5
sharing: [shared, fixed, elastic]
hypervisor: first_come
tenants:
  - {name: mine, workload: ticks, arrivals: {kind: poisson, load: 0.1}, policy: newest_first}
  - {name: batch, workload: gemm}
