# A Python function serves requests beside a program that knows nothing of smlease. Each has a process of its own.
name: programs
sharing: [shared, fixed, elastic]
tenants:
  - name: serve
    workload: {kind: python, call: "programs.py:make_service", words: 5000}
    devices: cpu
    arrivals: {kind: poisson, load: 0.2}
    lease: {cpus: 100%, lends: true}
  - name: batch
    workload: {kind: command, run: [python3, programs.py], progress: 'step \d+'}
    devices: cpu
    lease: {cpus: rest, borrows: true}
