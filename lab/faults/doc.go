// Package faults tests what bootd does when its process, disk, interface or clock fails.
package faults
