package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/inventory"
)

// printErasures gives a row to each disk, the latest erase first.
func printErasures(w io.Writer, erasures []host.Erasure) {
	var rows []textLine
	for _, erasure := range slices.Backward(erasures) {
		for _, d := range erasure.Disks {
			result := textLine{{text: string(d.Result)}}
			switch d.Result {
			case host.DiskErasing:
				result[0].text = fmt.Sprintf("erasing, %d%%", d.Percent)
			case host.DiskFailed:
				result[0].tint = tintRed
			case host.DiskErased, host.DiskCleared:
				result[0].tint = tintGreen
			}
			when := localTime(cmp.Or(d.Ended, erasure.Started))
			disk := cells(when, cmp.Or(d.Serial, d.WWN, d.Name), inventory.DiskSize(d.SizeBytes), orDash(string(d.Method)))
			rows = append(rows, slices.Concat(disk, result, cells(cmp.Or(d.Error, d.Note))))
		}
	}
	section(w, "Erases", rows)
}
