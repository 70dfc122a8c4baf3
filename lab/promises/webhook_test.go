package promises

import (
	"reflect"
	"testing"

	"github.com/bootd/bootd/internal/notify"
)

func TestPromisedWebhook(t *testing.T) {
	kinds := inSource(t, ".events[].kind = ", `Kind = "(.+)"`, "internal/notify")
	Hold(t, "webhook", append(JSON(reflect.TypeFor[notify.Message]()), kinds...))
}
