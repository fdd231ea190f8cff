[ Owner = "ana"; RequestGPUs = 1; RequireGPUs = Capability >= 8 ]
[ Owner = "ana"; RequestGPUs = 1; RequireGPUs = Capability >= 8 ]
