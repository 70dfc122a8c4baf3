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
	address := a.address.Load()
	switch {
	case !a.config().Admin.IsValid():
		return SignIn{}, statusError{errors.New("there is no dashboard, as `admin.listen` is off: set it to an address in bootd.yaml, and restart bootd"), http.StatusConflict}
	case address == nil:
		return SignIn{}, errors.New("bootd is still starting: try again in a moment")
	case address.err != nil:
		return SignIn{}, address.err
	}
	return SignIn{URL: address.url, Link: address.url + "/#token=" + url.QueryEscape(address.access.token), Token: address.access.token}, nil
}
