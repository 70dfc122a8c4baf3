// Command inventory-agent runs in the machines that bootd boots. It describes
// their hardware, and guards and reports their installs.
package main

import (
	"os"

	"github.com/bootd/bootd/internal/agent"
)

func main() { os.Exit(agent.Main(os.Args)) }
