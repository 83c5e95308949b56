package safetext

import (
	"regexp"
	"strings"
)

var (
	// urlStart is a URL up to the end of its host.
	urlStart  = regexp.MustCompile(`[a-zA-Z0-9]+://[\pL\d._~%@-]*(:[\w%]+@[\pL\d._-]*)?`)
	webScheme = regexp.MustCompile(`(?i)h(tt|xx)p(s?)$`)
	// bareHost is a host without a scheme: an IPv4 address, a name that starts with "www", or the server of a UNC path.
	bareHost = regexp.MustCompile(`(?i)\b\d{1,3}(\.\d{1,3}){3}\b|\bwww\.[\pL\d.-]+|\\\\[\pL\d-]+\.[\pL\d.-]+`)
)

func defangHost(host string) string { return strings.ReplaceAll(host, ".", "[.]") }

// DefangURLs rewrites URLs so that no terminal or chat makes links of them: "hxxp://example[.]com/a.exe".
func DefangURLs(s string) string {
	if !strings.Contains(s, "://") {
		return s
	}
	return urlStart.ReplaceAllStringFunc(s, func(url string) string {
		scheme, host, _ := strings.Cut(url, "://")
		if webScheme.MatchString(scheme) {
			return webScheme.ReplaceAllString(scheme, "hxxp$2") + "://" + defangHost(host)
		}
		return scheme + "[://]" + defangHost(host)
	})
}

// Defang is [DefangURLs], and rewrites hosts that have no scheme too.
func Defang(s string) string {
	return bareHost.ReplaceAllStringFunc(DefangURLs(s), defangHost)
}
