package profiles

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_6/types"
)

// longSource is the length from which a file's data URL is worth setting apart.
const longSource = 64 << 10

// Fragment is one valid Ignition config. It may keep the contents of some files
// and units apart, so that hosts can share all the rest and checks need not
// read them. What is apart never decides whether configs merge, or what they do to disks.
type Fragment struct {
	// File is its source, relative to the site directory.
	File string
	// JSON has a short stand-in for each of the contents that are apart.
	// A machine must get [Fragment.Whole].
	JSON []byte
	// apart has pairs of JSON texts: a stand-in, and what it stands for.
	apart []string
}

// Whole gives the config with all its contents in place.
func (f Fragment) Whole() Fragment {
	if f.apart == nil {
		return f
	}
	return Fragment{File: f.File, JSON: []byte(strings.NewReplacer(f.apart...).Replace(string(f.JSON)))}
}

// WithStandIns gives the config without the contents that are apart.
func (f Fragment) WithStandIns() Fragment { return Fragment{File: f.File, JSON: f.JSON} }

// Sum is a hash of the whole config's text.
func (f Fragment) Sum() [sha256.Size]byte {
	hash := sha256.New()
	// The buffer saves a copy of each long string. Writing to a hash cannot fail.
	buffer := bufio.NewWriter(hash)
	_, _ = strings.NewReplacer(f.apart...).WriteString(buffer, string(f.JSON))
	_ = buffer.Flush()
	return [sha256.Size]byte(hash.Sum(nil))
}

// Inline is [Inline] for a resource in f.JSON, which may be a stand-in.
func (f Fragment) Inline(r types.Resource, limit int64) ([]byte, error) {
	text, _ := json.Marshal(r) // Every field encodes.
	var whole types.Resource
	if err := json.Unmarshal(Fragment{JSON: text, apart: f.apart}.Whole().JSON, &whole); err != nil {
		return nil, err
	}
	return Inline(whole, limit)
}

// SetLongFilesApart gives a whole config with the long contents of files apart.
// files are those of its [Outline].
func (f Fragment) SetLongFilesApart(files []types.File) Fragment {
	for _, file := range files {
		source := file.Contents.Source
		if source == nil || len(*source) < longSource || !strings.HasPrefix(*source, "data:") {
			continue
		}
		text := `"` + *source + `"`
		before, after, found := bytes.Cut(f.JSON, []byte(text))
		// A second use might be as a config to merge, which can set up disks.
		if !found || bytes.Contains(after, []byte(text)) {
			continue
		}
		standIn := fmt.Sprintf(`"data:,%x"`, sha256.Sum256([]byte(text)))
		f.JSON = bytes.Join([][]byte{before, after}, []byte(standIn))
		f.apart = append(f.apart, standIn, text)
	}
	return f
}
