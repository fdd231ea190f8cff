Name = "dee@example.org"
PriorityFactor = 1000.0
Priority = 3334.5

Name = "eli@example.org"
PriorityFactor = 1000.0
Priority = 3157.7
