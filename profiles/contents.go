package profiles

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"sync"

	baseutil "github.com/coreos/butane/base/util"
)

// gzipWriters are reused, since making one takes longer than all else that a host needs.
var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestCompression) // The level is valid.
	return w
}}

// encodeContents gives the JSON keys of a file's contents. They must be byte for
// byte what Butane writes, since stored hashes of profiles cover them.
func encodeContents(data []byte) string {
	// No gzip stream, with its header and checksum, beats a URL that is this short.
	const shortest = len("data:;base64,gzip") + 24
	source, _, _ := baseutil.MakeDataURL(data, nil, false) // Only compression can fail.
	compression := ""
	if len(source) > shortest {
		packed := "data:;base64," + base64.StdEncoding.EncodeToString(compress(data))
		if len(packed)+len("gzip") < len(source) {
			source, compression = packed, "gzip"
		}
	}
	quoted, _ := json.Marshal(source) // Every string encodes.
	return fmt.Sprintf(`"compression":%q,"source":%s`, compression, quoted)
}

func compress(data []byte) []byte {
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	var packed bytes.Buffer
	w.Reset(&packed)
	// Writing to memory cannot fail.
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

// localCache has the latest encoding of each local file of a template, which all
// its hosts share. It is safe for concurrent use.
type localCache struct {
	mu     sync.Mutex
	byName map[string]encodedLocal
}

type encodedLocal struct {
	sum  [sha256.Size]byte
	text func() string
}

// encode is [encodeContents] for what a local file holds now.
func (c *localCache) encode(name string, data []byte) string {
	sum := sha256.Sum256(data)
	c.mu.Lock()
	local := c.byName[name]
	if local.sum != sum {
		local = encodedLocal{sum, sync.OnceValue(func() string { return encodeContents(data) })}
		c.byName[name] = local
	}
	c.mu.Unlock()
	return local.text()
}
