package facts

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/result"
)

const (
	// maxAddresses bounds the list of URLs, and that of IP addresses.
	maxAddresses = 200
	maxURL       = 1024
	// A search looks this many bytes behind and ahead of a colon or a dot.
	lookBehind = 128
	lookAhead  = 2*maxURL + 16
	searchSize = 32 << 10
)

// schemes are listed with the longer before any that it ends in.
var schemes = []string{"https", "http", "ftps", "sftp", "tftp", "ftp", "wss", "ws", "stratum+tcp", "stratum+ssl", "tcp", "udp", "smb", "ldaps", "ldap", "irc", "socks5", "socks4"}

// An addressFinder collects the URLs and IPv4 addresses, in ASCII and UTF-16LE, in what is written to it.
type addressFinder struct {
	buffer    []byte
	urls, ips search
}

// A search is for one kind of address.
type search struct {
	// next is the place in the buffer from which it goes on.
	next      int
	found     []string
	truncated bool
}

// A matcher returns the address, if any, around the first character of t, and how many characters it has dealt with.
type matcher func(t spacedText) (address string, length int)

func newAddressFinder(size int64) *addressFinder {
	return &addressFinder{buffer: make([]byte, 0, min(size, searchSize)+lookBehind+lookAhead+1)}
}

func (a *addressFinder) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), cap(a.buffer)-len(a.buffer))
		a.buffer = append(a.buffer, rest[:n]...)
		rest = rest[n:]
		if len(a.buffer) < cap(a.buffer) {
			break
		}
		end := len(a.buffer) - lookAhead
		a.searchTo(end)
		dropped := end - lookBehind
		a.buffer = a.buffer[:copy(a.buffer, a.buffer[dropped:])]
		a.urls.next -= dropped
		a.ips.next -= dropped
	}
	return len(p), nil
}

func (a *addressFinder) searchTo(end int) {
	a.urls.run(a.buffer, end, ':', matchURL)
	a.ips.run(a.buffer, end, '.', matchIP)
}

func (a *addressFinder) finish(f *result.Facts) {
	a.searchTo(len(a.buffer))
	f.URLs, f.Addresses = a.urls.found, a.ips.found
	if a.urls.truncated {
		f.Truncated = append(f.Truncated, "urls")
	}
	if a.ips.truncated {
		f.Truncated = append(f.Truncated, "addresses")
	}
}

// run tries match wherever the anchor occurs before end.
func (s *search) run(buffer []byte, end int, anchor byte, match matcher) {
	for s.next < end && !s.truncated {
		skip := bytes.IndexByte(buffer[s.next:end], anchor)
		if skip < 0 {
			break
		}
		t := spacedText{data: buffer, origin: s.next + skip, step: 1}
		if t.at(1) == 0 {
			t.step = 2
		}
		address, length := match(t)
		s.next = t.origin + max(1, length*t.step)
		switch {
		case address == "" || slices.Contains(s.found, address):
		case len(s.found) == maxAddresses:
			s.truncated = true
		default:
			s.found = append(s.found, address)
		}
	}
	s.next = max(s.next, end)
}

// spacedText is the characters around an origin, each of step bytes.
type spacedText struct {
	data         []byte
	origin, step int
}

// at returns the character at a distance from the origin, or 0 where there is none that fits a byte.
func (t spacedText) at(i int) byte {
	offset := t.origin + i*t.step
	if offset < 0 || offset+t.step > len(t.data) || t.step == 2 && t.data[offset+1] != 0 {
		return 0
	}
	return t.data[offset]
}

func (t spacedText) slice(from, to int) string {
	text := make([]byte, to-from)
	for i := range text {
		text[i] = t.at(from + i)
	}
	return string(text)
}

func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }
func isInURL(c byte) bool        { return c > ' ' && c <= '~' && strings.IndexByte("\"'<>\\^`{|}", c) < 0 }

// matchURL starts at the colon.
func matchURL(t spacedText) (string, int) {
	if t.at(1) != '/' || t.at(2) != '/' || !isAlphanumeric(t.at(3)) && t.at(3) != '[' {
		return "", 0
	}
	const longestScheme = len("stratum+tcp")
	before := t.slice(-longestScheme, 0)
	known := slices.IndexFunc(schemes, func(scheme string) bool { return strings.EqualFold(before[longestScheme-len(scheme):], scheme) })
	if known < 0 {
		return "", 0
	}
	end := 3
	for open := 0; end < maxURL && isInURL(t.at(end)); end++ {
		if c := t.at(end); c == '(' || c == '[' {
			open++
		} else if c == ')' || c == ']' {
			open--
		}
		if open < 0 { // the bracket is of the text around it
			break
		}
	}
	return strings.TrimRight(t.slice(-len(schemes[known]), end), ".,;:!?"), end
}

// matchIP starts at the first dot. Version numbers and object identifiers look the same, and the plain cases are left out.
func matchIP(t spacedText) (string, int) {
	if !isDigit(t.at(-1)) || !isDigit(t.at(1)) {
		return "", 0
	}
	start, end, dots := -1, 0, 0
	for start > -3 && isDigit(t.at(start-1)) {
		start--
	}
	const longest = len(".255.255.255")
	for ; end <= longest && (isDigit(t.at(end)) || t.at(end) == '.' && isDigit(t.at(end+1))); end++ {
		if t.at(end) == '.' {
			dots++
		}
	}
	if dots != 3 || isAlphanumeric(t.at(start-1)) || t.at(start-1) == '.' || isAlphanumeric(t.at(end)) {
		return "", end
	}
	text := t.slice(start, end)
	ip, err := netip.ParseAddr(text)
	if err != nil || strings.HasPrefix(text, "0.") || strings.HasSuffix(text, ".0") || ip.As4()[0] >= 224 {
		return "", end
	}
	hasPort := t.at(end) == ':' && isDigit(t.at(end+1))
	isIdentifier := strings.HasPrefix(text, "2.5.") || strings.HasPrefix(text, "1.3.")
	isVersion := strings.Contains(strings.ToLower(t.slice(start-12, start)), "version")
	if !hasPort && (isIdentifier || isVersion) {
		return "", end
	}
	return text, end
}
