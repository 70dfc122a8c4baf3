package kube

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const maxMessageLen = 300

var urlUser = regexp.MustCompile(`://[^/\s]+@`)

// Condition is a status condition of any kind. Status is empty if the object
// does not report it.
type Condition struct {
	Type    string      `json:"type"`
	Status  string      `json:"status"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Since   metav1.Time `json:"lastTransitionTime"`
}

// IsTrue is false for a condition that is False, Unknown or not reported.
func (c Condition) IsTrue() bool { return c.Status == "True" }

// String returns one line. It cuts credentials out of URLs, because operators
// quote their proxy's.
func (c Condition) String() string {
	if c.Status == "" {
		return c.Type + " is not reported"
	}
	text := c.Type + "=" + c.Status
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}
	line := strings.Join(strings.Fields(c.Message), " ")
	message := []rune(urlUser.ReplaceAllString(line, "://…@"))
	if len(message) > maxMessageLen {
		message = append(message[:maxMessageLen], '…')
	}
	return strings.TrimSuffix(text+": "+string(message), ": ")
}

// Conditions are those of one object.
type Conditions []Condition

// Get returns the condition of a type, reported or not.
func (cs Conditions) Get(conditionType string) Condition {
	for _, c := range cs {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{Type: conditionType}
}

// Unmet takes requirements such as "Degraded=False", and describes the first
// condition that differs. It returns "" if all are met.
func (cs Conditions) Unmet(requirements ...string) string {
	for _, requirement := range requirements {
		conditionType, status, _ := strings.Cut(requirement, "=")
		c := cs.Get(conditionType)
		if c.Status != status {
			return c.String()
		}
	}
	return ""
}

// NodeReady returns a node's Ready condition. A nil node does not report it.
func NodeReady(node *corev1.Node) Condition {
	if node != nil {
		for _, c := range node.Status.Conditions {
			if c.Type == corev1.NodeReady {
				return Condition{"Ready", string(c.Status), c.Reason, c.Message, c.LastTransitionTime}
			}
		}
	}
	return Condition{Type: "Ready"}
}

// PodReady returns a pod's Ready condition.
func PodReady(pod *corev1.Pod) Condition {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return Condition{"Ready", string(c.Status), c.Reason, c.Message, c.LastTransitionTime}
		}
	}
	return Condition{Type: "Ready"}
}
