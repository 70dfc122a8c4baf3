package profiles

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Kubernetes' rules for a qualified name and its prefix.
var (
	labelWord   = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$`)
	parseEffect = yamlfile.Choice("NoSchedule", "PreferNoSchedule", "NoExecute")
)

const labelWordRule = "use up to 63 letters and digits, with - _ . between them"

func parseLabelKey(s string) (string, error) {
	name := s
	if prefix, rest, ok := strings.Cut(s, "/"); ok {
		if name = rest; len(prefix) > 253 || !hostName.MatchString(prefix+".") {
			return "", fmt.Errorf("%s is not a Kubernetes key: put a lower-case domain before the slash, such as example.com/rack", yamlfile.Show(s))
		}
	}
	if !labelWord.MatchString(name) {
		return "", fmt.Errorf("%s is not a Kubernetes key: %s", yamlfile.Show(s), labelWordRule)
	}
	return s, nil
}

func parseLabelValue(s string) (string, error) {
	if s != "" && !labelWord.MatchString(s) {
		return "", fmt.Errorf("%s is not a Kubernetes value: %s", yamlfile.Show(s), labelWordRule)
	}
	return s, nil
}

func (s *Settings) readLabels(n *yamlfile.Node) error {
	if !n.IsMapping() {
		return n.Errorf("expected keys: write name: value for each label, with a space after the colon")
	}
	s.labels = map[string]string{}
	for _, entry := range n.Entries() {
		var value string
		if _, err := parseLabelKey(entry.Name()); err != nil {
			return entry.Errorf("%v", err)
		}
		if err := orBlank(&value, parseLabelValue)(entry); err != nil {
			return err
		}
		s.labels[entry.Name()] = value
	}
	return nil
}

// orBlank is [yamlfile.Into] for a value that may be empty.
func orBlank(to *string, parse func(string) (string, error)) func(*yamlfile.Node) error {
	return func(n *yamlfile.Node) error {
		if n.IsBlank() {
			return nil
		}
		return yamlfile.Into(to, parse)(n)
	}
}

func (s *Settings) readTaints(n *yamlfile.Node) error {
	for _, item := range n.Items() {
		var t Taint
		var err error
		if item.IsMapping() {
			err = item.Read(yamlfile.Keys{
				"key":    yamlfile.Into(&t.Key, parseLabelKey),
				"value":  orBlank(&t.Value, parseLabelValue),
				"effect": yamlfile.Into(&t.Effect, parseEffect),
			})
		} else {
			err = yamlfile.Into(&t, parseTaint)(item)
		}
		switch {
		case err != nil:
			return err
		case t.Key == "" || t.Effect == "":
			return item.Errorf("a taint needs a key and an effect: write one such as dedicated=storage:NoSchedule")
		case slices.ContainsFunc(s.taints, t.collides):
			return item.Errorf("%s:%s is listed twice: correct or remove one", t.Key, t.Effect)
		}
		s.taints = append(s.taints, t)
	}
	return nil
}

func parseTaint(s string) (Taint, error) {
	pair, effect, ok := strings.Cut(s, ":")
	if !ok {
		return Taint{}, fmt.Errorf("%s has no effect: write key=value:NoSchedule, or key:NoSchedule", yamlfile.Show(s))
	}
	key, value, _ := strings.Cut(pair, "=")
	key, errKey := parseLabelKey(key)
	value, errValue := parseLabelValue(value)
	effect, errEffect := parseEffect(effect)
	return Taint{key, value, effect}, cmp.Or(errKey, errValue, errEffect)
}

// collides reports whether a node cannot have both taints.
func (t Taint) collides(other Taint) bool { return t.Key == other.Key && t.Effect == other.Effect }
