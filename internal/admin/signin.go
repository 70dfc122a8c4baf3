package admin

import (
	"errors"
	"net/http"
	"net/url"
)

// SignIn is the way in to the admin address. It holds the token, so only the
// socket gives it.
type SignIn struct {
	URL string `json:"url"`
	// Link opens the dashboard signed in. The token is in its fragment, which a
	// browser sends to no server.
	Link  string `json:"link"`
	Token string `json:"token"`
}

// signIn gives no link while the port is busy, as that would hand the token to
// whichever program has the port.
func (a *API) signIn(*http.Request) (SignIn, error) {
	door := a.door.Load()
	switch {
	case !a.config().Admin.IsValid():
		return SignIn{}, statusError{errors.New("there is no dashboard, as `admin.listen` is off: set it to an address in bootd.yaml, and restart bootd"), http.StatusConflict}
	case door == nil:
		return SignIn{}, errors.New("bootd is still starting: try again in a moment")
	case door.err != nil:
		return SignIn{}, door.err
	}
	return SignIn{URL: door.url, Link: door.url + "/#token=" + url.QueryEscape(door.token), Token: door.token}, nil
}
