Name = "eli@example.org"
PriorityFactor = 1000.0
Priority = 4322.5

Name = "dee@example.org"
PriorityFactor = 1000.0
Priority = 5309.1
