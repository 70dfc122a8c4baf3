package loader

import _ "embed" // for the notice

// Notice is iPXE's licence, what bootd changes in it, and where its source is.
//
//go:embed NOTICE
var Notice string
