package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/profiles"
)

// maxBodyBytes has room for the plan of a reset, which lists every host.
const maxBodyBytes = 16 << 20

// Failure is the body of every answer that is not a success.
type Failure struct {
	Error string `json:"error"`
	// Code tells apart what the status does not.
	Code string `json:"code,omitempty"`
	// Field is the field of the request, or the key of the profile, that is at fault.
	Field string `json:"field,omitempty"`
	// Line is where a profile has the fault.
	Line int `json:"line,omitempty"`
}

// locate says which key and line an error is about, if it tells.
func (f *Failure) locate(err error) {
	if bad, ok := errors.AsType[profiles.KeyError](err); ok {
		f.Field = bad.Key
	}
	if bad, ok := errors.AsType[*profiles.Fault](err); ok {
		f.Field, f.Line = bad.Key, bad.Line
	}
	if bad, ok := errors.AsType[ops.FieldError](err); ok {
		f.Field, f.Line = bad.Key, bad.Line
	}
}

// CodeNoHost tells a host that is unknown from a route that is.
const CodeNoHost = "no-host"

// statusError is an error with an HTTP status of its own.
type statusError struct {
	error
	status int
}

func respond[T any](answer func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := answer(r)
		if err != nil {
			fail(w, r, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value)
	}
}

// withBody is [respond] for a route that takes a body.
func withBody[B, T any](answer func(*http.Request, B) (T, error)) http.HandlerFunc {
	return respond(func(r *http.Request) (none T, _ error) {
		body, err := decode[B](r)
		if err != nil {
			return none, err
		}
		return answer(r, body)
	})
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	body := Failure{Error: err.Error()}
	if errors.Is(err, fleet.ErrNoHost) {
		body.Code = CodeNoHost
	}
	if errors.As(err, new(restart.MismatchError)) {
		body.Code = "bmc-mismatch"
	}
	if failure, ok := errors.AsType[restart.Error](err); ok {
		body.Code = "restart-" + string(failure.Outcome)
	}
	if errors.Is(err, store.ErrStandby) {
		body.Code = "standby"
	}
	if errors.As(err, new(ops.StaleError)) {
		body.Code = "stale"
	}
	body.locate(err)
	visitOf(r).err = err
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(statusOf(err))
	_ = json.NewEncoder(w).Encode(body)
}

func decode[T any](r *http.Request) (body T, err error) {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return body, badField(wrong.Field, "%s cannot be a value of that kind: /api/v1/openapi.yaml says what it takes", wrong.Field)
	}
	if err != nil {
		return body, ops.InvalidError{Err: fmt.Errorf("the body must be JSON as in /api/v1/openapi.yaml: %w", err)}
	}
	visitOf(r).body, err = json.Marshal(body)
	return body, err
}

// decodeOptional is decode for a route whose body may be left out.
func decodeOptional[T any](r *http.Request) (T, error) {
	body, err := decode[T](r)
	if errors.Is(err, io.EOF) {
		return body, nil
	}
	return body, err
}

// queryBool is false for a parameter that is left out.
func queryBool(r *http.Request, name string) (bool, error) {
	value := cmp.Or(r.URL.Query().Get(name), "false")
	if value != "true" && value != "false" {
		return false, ops.InvalidError{Err: errors.New(name + " must be true or false")}
	}
	return value == "true", nil
}

// noOptions keeps a request such as {"dry_run":true} from being carried out as
// if it had not said so.
func noOptions(r *http.Request) error {
	if _, err := decodeOptional[struct{}](r); err != nil || r.URL.RawQuery != "" {
		return ops.InvalidError{Err: errors.New("this route has no options, so nothing was done: send no body and no query")}
	}
	return nil
}

func statusOf(err error) int {
	_, refused := errors.AsType[*fleet.RefusedError](err)
	_, bad := errors.AsType[ops.InvalidError](err)
	own, hasOwn := errors.AsType[statusError](err)
	switch {
	case errors.Is(err, fleet.ErrNoHost):
		return http.StatusNotFound
	case refused, errors.Is(err, store.ErrStandby):
		return http.StatusConflict
	case bad:
		return http.StatusBadRequest
	case errors.Is(err, ops.ErrNoOperation):
		return http.StatusNotFound
	case hasOwn:
		return own.status
	}
	return http.StatusServiceUnavailable
}
