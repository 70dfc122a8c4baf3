package main

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
)

func TestALogThatNobodyReadsStopsNothingAndCountsWhatItDrops(t *testing.T) {
	const lines = 3 * maxBacklog >> 10
	reader, writer := io.Pipe()
	log, end := newLogger(writer, false)
	for range lines {
		log.Info().Msg(strings.Repeat("x", 1<<10))
	}
	go func() {
		end()
		writer.Close()
	}()
	written, dropped := 0, 0
	for decoder := json.NewDecoder(reader); decoder.More(); {
		var line struct{ Lines int }
		if err := decoder.Decode(&line); err != nil {
			t.Fatal(err)
		}
		if dropped += line.Lines; line.Lines == 0 {
			written++
		}
	}
	if dropped == 0 || written+dropped != lines {
		t.Errorf("of %d lines, %d were written and %d dropped", lines, written, dropped)
	}
}
