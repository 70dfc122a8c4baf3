package main

import (
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/lab/leak"
)

// secrets holds each one's bytes, by its name.
type secrets map[string][]byte

// in names the secrets that data holds, in any of the spellings that leak.Readings undoes.
func (s secrets) in(data []byte) (names []string) {
	texts := leak.Readings(data)
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if slices.ContainsFunc(texts, func(text []byte) bool {
			return bytes.Contains(text, s[name]) || bytes.Contains(text, hex.AppendEncode(nil, s[name]))
		}) {
			names = append(names, name)
		}
	}
	return names
}

// privatePart gives the secret number in a PEM file's private key.
func privatePart(t *testing.T, data []byte) (part []byte) {
	t.Helper()
	key, err := ssh.ParseRawPrivateKey(data[max(0, bytes.LastIndex(data, []byte("-----BEGIN"))):])
	switch key := key.(type) {
	case *ed25519.PrivateKey:
		part = key.Seed()
	case *ecdsa.PrivateKey:
		part, err = key.Bytes()
	case *rsa.PrivateKey:
		part = key.D.Bytes()
	}
	if err != nil || len(part) == 0 {
		t.Fatalf("cannot read a key of type %T: %v", key, err)
	}
	return part
}

func TestTheSearchForSecretsSeesThroughEncodings(t *testing.T) {
	secret := []byte("the-secret:\xfb\xff\xfe/?&=")
	s := secrets{"it": secret}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write(bytes.Repeat(secret, 50)); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	encode := base64.StdEncoding.EncodeToString
	for _, text := range []string{
		string(secret), url.QueryEscape(string(secret)), url.PathEscape(string(secret)), hex.EncodeToString(secret), zipped.String(),
		"x" + encode(append([]byte("u:"), secret...)), base64.URLEncoding.EncodeToString(secret),
		url.QueryEscape(encode(zipped.Bytes())), encode([]byte("key: " + encode(secret))),
		strconv.Quote(string(pem.EncodeToMemory(&pem.Block{Type: "KEY", Bytes: append(make([]byte, 40), secret...)}))),
	} {
		if s.in([]byte("before "+text+" after")) == nil {
			t.Errorf("missed in %q", text)
		}
	}
	if s.in(secret[1:]) != nil {
		t.Error("found where it is not")
	}
}
