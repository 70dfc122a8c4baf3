package inventory

// AgentPort is where the discovery agent answers GET /inventory.
const AgentPort = 8080

// Announcement is the body of POST /hosts/{mac}/announce. It may be empty.
type Announcement struct {
	BootID string `json:"boot_id,omitempty"`
}

// Standing answers an [Announcement].
type Standing struct {
	State  string `json:"state"`
	Reason string `json:"reason"`
	Reboot bool   `json:"reboot"`
}

// GoAhead is the 200 answer to the guard: leave to write, for this boot only.
type GoAhead struct {
	// Disk is the device to install to, such as /dev/vda.
	Disk  string `json:"disk"`
	Stamp Stamp  `json:"stamp"`
	// Wipe lists other disks whose old installs must go first.
	Wipe []string `json:"wipe"`
	// Mirrors lists the other disks of a mirrored boot disk. The agent checks,
	// clears and stamps them as it does Disk.
	Mirrors []string `json:"mirrors,omitempty"`
	// Starts lists the byte offsets on Disk at which the config will make
	// partitions. The agent clears any old superblock there, which Ignition would
	// otherwise reuse even though no partition table points to it any more.
	Starts []uint64 `json:"starts,omitempty"`
}

// Refusal is the body of a 409 or 503 answer to the agent.
type Refusal struct {
	Reason string `json:"reason"`
}

// Result is the agent's report of a write.
type Result struct {
	OK bool `json:"ok"`
	// Error is why the write failed, or with OK what could not be done after it.
	Error string `json:"error,omitempty"`
	// BootID tells a late report from that of a later attempt.
	BootID string `json:"boot_id,omitempty"`
}
