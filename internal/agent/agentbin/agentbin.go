// Package agentbin gives the agent's executables.
package agentbin

// Get gives the agent for an architecture, spelled as Go spells it. The bytes
// are shared and must not be changed.
//
// A build with the tag "agents" holds both agents. Any other build can offer
// only its own executable, which acts as the agent under the agent's names.
func Get(goarch string) ([]byte, error) { return get(goarch) }
