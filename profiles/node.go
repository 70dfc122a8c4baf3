package profiles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

var (
	effects     = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}
	parseEffect = yamlfile.Choice(effects...)
)

const labelWordRule = "use up to 63 letters and digits, with - _ . between them"

func parseLabelKey(s string) (string, error) {
	if len(content.IsLabelKey(s)) > 0 {
		return "", fmt.Errorf("%s is not a Kubernetes key: %s, after any lower-case domain and a slash, as in example.com/rack", yamlfile.Show(s), labelWordRule)
	}
	return s, nil
}

func parseLabelValue(s string) (string, error) {
	if len(content.IsLabelValue(s)) > 0 {
		return "", fmt.Errorf("%s is not a Kubernetes value: %s", yamlfile.Show(s), labelWordRule)
	}
	return s, nil
}

// textMap gives a reader for a mapping whose keys the operator chooses. A value may be empty.
func textMap(to *map[string]string, parseKey, parseValue func(string) (string, error)) func(*yamlfile.Node) error {
	return func(n *yamlfile.Node) error {
		if !n.IsMapping() {
			return n.Errorf("expected keys: write name: value for each, with a space after the colon")
		}
		*to = map[string]string{}
		for _, entry := range n.Entries() {
			var value string
			if _, err := parseKey(entry.Name()); err != nil {
				return entry.Errorf("%v", err)
			}
			if err := orBlank(&value, parseValue)(entry); err != nil {
				return err
			}
			(*to)[entry.Name()] = value
		}
		return nil
	}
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

// Text gives a taint as a profile spells it: key=value:Effect, or key:Effect.
func (t Taint) Text() string { return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect }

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
