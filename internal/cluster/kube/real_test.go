//go:build real

package kube

import (
	"testing"

	lab "github.com/bootd/bootd/lab/kube"
)

func TestAgainstARealAPIServer(t *testing.T) { testContract(t, lab.New(t, address)) }
