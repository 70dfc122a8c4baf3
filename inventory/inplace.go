package inventory

// Bootstrap is the 200 answer to the early guard of a host that bootstraps in
// place. It holds the cluster's keys, so it is sealed if the guard has proven a TPM.
type Bootstrap struct {
	Files []File `json:"files"`
}

// File is one for the live system.
type File struct {
	Path string `json:"path"`
	Mode uint32 `json:"mode"`
	Data []byte `json:"data"`
	// Append adds Data to whatever the file holds.
	Append bool `json:"append,omitempty"`
}

// Progress says what a host that bootstraps in place is doing.
type Progress struct {
	BootID string `json:"boot_id"`
	Text   string `json:"text"`
}
