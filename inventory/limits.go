package inventory

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// The limits of an inventory. Each path of a multipath LUN counts as a disk, and
// about 1,700 real ones fill MaxBytes.
const (
	MaxBytes      = 1 << 20
	MaxInterfaces = 4096
	MaxDisks      = 2048
	MaxGPUs       = 1024
	MaxErrors     = 1024
	// MaxLinks and MaxPartitions hold for one disk, and the next two for all together.
	MaxLinks         = 64
	MaxPartitions    = 128
	MaxAllLinks      = 16384
	MaxAllPartitions = 8192
	// MaxText is the most bytes in a string or a key.
	MaxText = 2048
)

// listLimit bounds the list with a JSON name, alone and together with all of that name.
type listLimit struct {
	name      string
	each, all int
	// nested has the lists in each of its items.
	nested []listLimit
}

var listLimits = []listLimit{
	{"interfaces", MaxInterfaces, MaxInterfaces, nil},
	{"gpus", MaxGPUs, MaxGPUs, nil},
	{"errors", MaxErrors, MaxErrors, nil},
	{"disks", MaxDisks, MaxDisks, []listLimit{
		{"links", MaxLinks, MaxAllLinks, nil},
		{"partitions", MaxPartitions, MaxAllPartitions, nil},
	}},
}

// listCounter counts the items of an inventory's lists without building them.
type listCounter struct {
	*json.Decoder
	totals  map[string]int
	skipped json.RawMessage
}

// checkLists stops at the first item that is past a limit.
func checkLists(data []byte) error {
	c := listCounter{Decoder: json.NewDecoder(bytes.NewReader(data)), totals: map[string]int{}}
	return c.object(listLimits)
}

func malformed(err error) error { return fmt.Errorf("the inventory is malformed: %w", err) }

// each calls item until the object or the list that is next has ended. It takes null for an empty one.
func (c *listCounter) each(open json.Delim, item func() error) error {
	token, err := c.Token()
	switch {
	case err != nil:
		return malformed(err)
	case token == nil:
		return nil
	case token != open:
		return malformed(fmt.Errorf("%s is missing before byte %d", open, c.InputOffset()))
	}
	for c.More() {
		if err := item(); err != nil {
			return err
		}
	}
	if _, err := c.Token(); err != nil {
		return malformed(err)
	}
	return nil
}

func (c *listCounter) skip() error {
	if err := c.Decode(&c.skipped); err != nil {
		return malformed(err)
	}
	return nil
}

func (c *listCounter) object(limits []listLimit) error {
	seen := map[string]bool{}
	return c.each('{', func() error {
		token, err := c.Token()
		if err != nil {
			return malformed(err)
		}
		key, _ := token.(string)
		for _, limit := range limits {
			// encoding/json matches a key in any case.
			if !strings.EqualFold(key, limit.name) {
				continue
			}
			// The items of the first list would stay in memory behind those of the second.
			if seen[limit.name] {
				return malformed(fmt.Errorf("it has %q twice", limit.name))
			}
			seen[limit.name] = true
			return c.list(limit)
		}
		return c.skip()
	})
}

func (c *listCounter) list(limit listLimit) error {
	count := 0
	return c.each('[', func() error {
		count++
		c.totals[limit.name]++
		switch {
		case c.totals[limit.name] > limit.all:
			return fmt.Errorf("the inventory lists more than %d %s, which is the limit", limit.all, limit.name)
		case count > limit.each:
			return fmt.Errorf("the inventory lists more than %d %s for one disk, which is the limit", limit.each, limit.name)
		case limit.nested != nil:
			return c.object(limit.nested)
		}
		return c.skip()
	})
}

// eachLongText calls visit with each string or key below v that is over MaxText, and
// with the JSON name of its field.
func eachLongText(v reflect.Value, name string, visit func(name string, text reflect.Value)) {
	switch kind := v.Kind(); {
	case kind == reflect.String, kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		if v.Len() > MaxText {
			name, _, _ = strings.Cut(name, ",")
			visit(name, v)
		}
	case kind == reflect.Pointer:
		eachLongText(v.Elem(), name, visit)
	case kind == reflect.Slice:
		for i := range v.Len() {
			eachLongText(v.Index(i), name, visit)
		}
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				eachLongText(value, field.Tag.Get("json"), visit)
			}
		}
	}
}

func (inv *Inventory) checkTexts() (err error) {
	eachLongText(reflect.ValueOf(inv), "", func(name string, _ reflect.Value) {
		err = fmt.Errorf("the inventory has a value of more than %d bytes in %q, which is the limit", MaxText, name)
	})
	return err
}

// Footprint gives about the bytes that an inventory takes in memory, and at least
// those that it takes in the store. It is 0 for nil.
func (inv *Inventory) Footprint() int {
	if inv == nil {
		return 0
	}
	size := inv.encodedSize() + sizeOf(inv.Interfaces) + sizeOf(inv.Disks) + sizeOf(inv.GPUs) + sizeOf(inv.Errors)
	for _, d := range inv.Disks {
		size += sizeOf(d.Links) + sizeOf(d.Partitions)
	}
	return size
}

func sizeOf[T any](list []T) int { return cap(list) * int(reflect.TypeFor[T]().Size()) }

func (inv *Inventory) encodedSize() int {
	data, _ := json.Marshal(inv) // Read drops the only values that could fail.
	return len(data)
}
