# Three services beside two training jobs, each in a process of its own. It needs PyTorch, torchvision and transformers.
name: models
seconds: 5
repeats: 3
sharing: [time_slice, mps, mps_priority, elastic]
tenants:
  - name: classify
    workload: {kind: model, name: resnet50, batch: 1}
    arrivals: {kind: poisson, load: 0.1}
    lease: {lends: true, borrows: true, borrow_priority: 1}
    priority: high
  - name: embed
    workload: {kind: model, name: bert}
    arrivals: {kind: poisson, load: 0.1}
    lease: {lends: true, borrows: true, borrow_priority: 1}
    priority: high
  - name: chat
    workload: {kind: model, name: llama, batch: 1}
    arrivals: {kind: bursty, burst: 2, load: 0.2}
    lease: {lends: true, borrows: true, borrow_priority: 1}
    priority: high
  - name: train-resnet
    workload: {kind: model, name: resnet50, task: train, batch: 64}
    lease: {sms: 0, borrows: true}
  - name: train-gpt2
    workload: {kind: model, name: gpt2, task: train, length: 1024}
    lease: {sms: 0, borrows: true}
