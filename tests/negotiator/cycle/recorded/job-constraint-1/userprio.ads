Name = "ana@example.org"
PriorityFactor = 1000.0
Priority = 6225.0

Name = "cy@example.org"
PriorityFactor = 1000.0
Priority = 3047.0

Name = "eli@example.org"
PriorityFactor = 1000.0
Priority = 8214.8

Name = "bo@example.org"
PriorityFactor = 1000.0
Priority = 4499.5
