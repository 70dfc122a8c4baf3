package admin

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// Filter chooses the hosts that have one of the values in each list that is not empty.
type Filter struct {
	Roles, Groups, Clusters []string
}

// Query gives the filter as the parameters of GET /hosts.
func (f Filter) Query() string {
	return url.Values{"role": f.Roles, "group": f.Groups, "cluster": f.Clusters}.Encode()
}

func (a *API) hosts(r *http.Request) ([]Host, error) {
	filter, err := a.filterOf(r)
	if err != nil {
		return nil, ops.InvalidError{Err: err}
	}
	hosts := []Host{}
	for _, v := range a.Fleet.Hosts() {
		if filter.matches(v) {
			hosts = append(hosts, summary(v))
		}
	}
	return hosts, nil
}

// filterOf refuses a value that names nothing, and spells the others as a host has them.
func (a *API) filterOf(r *http.Request) (f Filter, err error) {
	// URL.Query would drop a pair that it cannot read, and so choose more hosts.
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return f, err
	}
	if slices.Contains(slices.Concat(query["role"], query["group"], query["cluster"]), "") {
		return f, errors.New("role, group and cluster cannot be empty: give a name, or leave the filter out")
	}
	if query.Has("role") || query.Has("group") || query.Has("cluster") {
		a.Ops.Refresh()
	}
	for _, name := range query["role"] {
		role, err := boot.ParseRole(name)
		if err != nil {
			return f, err
		}
		f.Roles = append(f.Roles, string(role))
	}
	for _, name := range query["group"] {
		group, known := profiles.GroupName(name+".yaml"), append(Groups(a.Dir), "all")
		if !slices.Contains(known, group) {
			return f, fmt.Errorf("there is no group %s in profiles/groups: %s", yamlfile.Show(name), yamlfile.Suggest(name, known))
		}
		f.Groups = append(f.Groups, group)
	}
	for _, name := range query["cluster"] {
		view, err := a.Fleet.Site().Choose(name)
		if err != nil {
			return f, err
		}
		f.Clusters = append(f.Clusters, view.Dir())
	}
	return f, nil
}

// matches takes a filter from filterOf, which has each cluster by its directory.
func (f Filter) matches(v fleet.View) bool {
	var groups, clusters []string
	if v.Profile != nil {
		groups = []string{"all", string(v.Profile.Role), v.Profile.Group}
	}
	if counted(v) {
		clusters = []string{v.Home.Dir()}
	}
	return admits(f.Roles, string(v.Role)) && admits(f.Groups, groups...) && admits(f.Clusters, clusters...)
}

func admits(wanted []string, has ...string) bool {
	return wanted == nil || slices.ContainsFunc(has, func(value string) bool { return slices.Contains(wanted, value) })
}
