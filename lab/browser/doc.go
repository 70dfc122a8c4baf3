// Package browser tests the dashboard in Chromium, against a bootd on loopback.
package browser
