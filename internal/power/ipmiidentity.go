package power

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bougou/go-ipmi/pkg/types"
)

// identity does without what the BMC refuses or garbles, as the GUID and the FRU
// are optional. Silence is an error, or a lost packet would pass for a match.
func (s ipmiSession) identity(ctx context.Context) (id Identity, err error) {
	optional := func(read func() error) error {
		err := retry(ctx, maxAttempts, func() error { return busyIPMI(catchPanic(read)) })
		if unanswered(err) || refusedWith(err, types.CodeNodeBusy) {
			return explainIPMI(err)
		}
		return nil
	}
	err = optional(func() error {
		answer, err := s.client.GetSystemGUID(ctx)
		if err == nil {
			g := answer.GUID
			id.UUID = fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
		}
		return err
	})
	if err != nil {
		return id, err
	}
	// Device 0 is the main board's. Its chassis area is left out, as blades share that.
	var header types.FRUCommonHeader
	err = optional(func() error {
		answer, err := s.client.ReadFRUData(ctx, 0, 0, types.FRUCommonHeaderSize)
		if err != nil {
			return err
		}
		return header.Unpack(answer.Data)
	})
	if err != nil || header.FormatVersion != types.FRUFormatVersion {
		return id, err
	}
	if header.BoardOffset8B != 0 {
		err = optional(func() error {
			area, err := s.client.GetFRUAreaBoard(ctx, 0, 8*uint16(header.BoardOffset8B))
			if err == nil {
				id.BoardSerial, err = fruText(area.SerialNumberTypeLength, area.SerialNumber)
			}
			return err
		})
	}
	if err == nil && header.ProductOffset8B != 0 {
		err = optional(func() error {
			area, err := s.client.GetFRUAreaProduct(ctx, 0, 8*uint16(header.ProductOffset8B))
			if err == nil {
				id.Serial, err = fruText(area.SerialNumberTypeLength, area.SerialNumber)
			}
			return err
		})
	}
	return id, err
}

func fruText(kind types.TypeLength, raw []byte) (string, error) {
	if kind.TypeCode() == 0 {
		return "", errors.New("the field is binary")
	}
	text, err := kind.Chars(raw)
	return strings.Trim(string(text), " \x00"), err
}
