package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A kickstart is a Kickstart file that installs nothing.
type kickstart struct {
	logins []login
	pre    []script
}

// A login is an sshpw line. Without a key, it locks the user.
type login struct{ user, key string }

type script struct{ interpreter, text string }

var (
	// installing is what leads Anaconda to the disks or away from discovery.
	installing = strings.Fields(`autopart bootloader btrfs clearpart halt ignoredisk liveimg logvol mount ostreesetup
		part partition poweroff raid reboot reqpart shutdown volgroup zerombr %packages %post %pre-install`)
	// directives are taken as such even inside a script.
	directives = strings.Fields("%include %ksappend %onerror %packages %post %pre %pre-install %traceback")
)

// parseKickstart accepts only what it understands, which is less than pykickstart.
func parseKickstart(text string) (kickstart, error) {
	var ks kickstart
	var open *script
	for i, line := range slices.Collect(strings.Lines(text)) {
		var err error
		first := append(strings.Fields(line), "")[0]
		switch {
		case open == nil:
			open, err = ks.command(line)
		case strings.HasPrefix(first, "%end"):
			ks.pre, open = append(ks.pre, *open), nil
		case slices.Contains(directives, first):
			err = fmt.Errorf("%s inside %%pre", first)
		default:
			open.text += line
		}
		if err != nil {
			return kickstart{}, fmt.Errorf("line %d of the Kickstart: %w", i+1, err)
		}
	}
	if open != nil {
		return kickstart{}, errors.New("the Kickstart's %pre has no %end")
	}
	return ks, nil
}

// command reads a line outside any section, and gives the script that it opens.
func (ks *kickstart) command(line string) (*script, error) {
	words, err := splitWords(line)
	if err != nil || len(words) == 0 {
		return nil, err
	}
	name := words[0]
	switch {
	case slices.Contains(installing, name):
		return nil, fmt.Errorf("%s has no place in discovery", name)
	case (name == "text" || name == "cmdline" || name == "skipx") && len(words) == 1:
		return nil, nil
	case name == "sshpw":
		return nil, ks.sshpw(words[1:])
	case name == "%pre":
		options, rest, err := parseOptions(words[1:], "--interpreter=", "--log=", "--logfile=", "--erroronfail")
		if err == nil && len(rest) > 0 {
			err = fmt.Errorf("%%pre does not take %q", rest)
		}
		if options["--interpreter"] == "" {
			return &script{interpreter: "/bin/sh"}, err
		}
		return &script{interpreter: options["--interpreter"]}, err
	}
	return nil, fmt.Errorf("unknown command %q", words)
}

func (ks *kickstart) sshpw(words []string) error {
	options, rest, err := parseOptions(words, "--username=", "--sshkey", "--lock")
	if err != nil {
		return err
	}
	_, isKey := options["--sshkey"]
	_, locked := options["--lock"]
	switch user := options["--username"]; {
	case user != "root" && user != "install":
		return fmt.Errorf("sshpw adds the user %q", user)
	case len(rest) == 0:
		return errors.New("sshpw needs a password or a key, even with --lock")
	case isKey:
		ks.logins = append(ks.logins, login{user, strings.Join(rest, " ")})
	case locked:
		ks.logins = append(ks.logins, login{user: user})
	default:
		return errors.New("sshpw sets a password that anyone on the network can read")
	}
	return nil
}

// parseOptions parts options from other words. A known option that ends in = takes a value.
func parseOptions(words []string, known ...string) (map[string]string, []string, error) {
	options := map[string]string{}
	var rest []string
	for i := 0; i < len(words); i++ {
		name, value, joined := strings.Cut(words[i], "=")
		switch {
		case !strings.HasPrefix(name, "-"):
			rest = append(rest, words[i])
		case joined && slices.Contains(known, name+"="), !joined && slices.Contains(known, name):
			options[name] = value
		case !joined && slices.Contains(known, name+"=") && i+1 < len(words):
			i++
			options[name] = words[i]
		default:
			return nil, nil, fmt.Errorf("bad option %s", words[i])
		}
	}
	return options, rest, nil
}

// splitWords splits a line as Python's shlex does, where # starts a comment
// even in the middle of a word.
func splitWords(line string) ([]string, error) {
	var words []string
	var word []rune
	var quote rune
	inWord, escaped := false, false
	for _, r := range strings.TrimSpace(line) + " " {
		switch {
		case escaped:
			if quote == '"' && r != '"' && r != '\\' {
				word = append(word, '\\')
			}
			word, escaped = append(word, r), false
		case r == '\\' && quote != '\'':
			inWord, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			word = append(word, r)
		case r == '"' || r == '\'':
			inWord, quote = true, r
		case r == ' ' || r == '\t' || r == '#':
			if inWord {
				words = append(words, string(word))
			}
			if r == '#' {
				return words, nil
			}
			word, inWord = nil, false
		default:
			word, inWord = append(word, r), true
		}
	}
	if inWord {
		return nil, errors.New("a quotation or an escape is not closed")
	}
	return words, nil
}
