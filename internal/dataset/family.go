package dataset

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/table"
)

// noFamilyWords stand in a table for a family that nobody knows, as [table.Key] gives them.
var noFamilyWords = []string{"na", "nan", "none", "null", "nil", "unlabeled", "unlabelled", "unclassified", "undefined", "nofamily", "singleton"}

// unlabelledValue matches EMBER's -1, in the ways that a spreadsheet shows it.
var unlabelledValue = regexp.MustCompile(`^([-−–]1(\.0+)?|\(1(\.0+)?\)|1-)$`)

// namesNoFamily reports whether a cell says that its sample has no family.
func namesNoFamily(label string) bool {
	return strings.Trim(label, "-–—?[] ") == "" || unlabelledValue.MatchString(label) ||
		strings.HasPrefix(strings.ToUpper(label), "SINGLETON:") || slices.Contains(noFamilyWords, table.Key(label))
}

var (
	// avclassTags matches AVClass's ranked tags, such as "CLASS:worm|9,FAM:alpha|4".
	avclassTags     = regexp.MustCompile(`^[^\s|,]+\|\d+(,[^\s|,]+\|\d+)*$`)
	avclassCategory = regexp.MustCompile(`^(FAM|UNK|CLASS|BEH|FILE|GEN):`)
	avclassFamily   = regexp.MustCompile(`(?:^|,)(?:FAM|UNK):(?:[^|,]*:)?([^|,:]+)\|`)
	// avclassRanking matches the first of AVClass 1's ranked families, such as "[('alpha', 9), ('beta', 2)]".
	avclassRanking = regexp.MustCompile(`^\[\(u?'([^']+)', \d+\)`)
)

// familyInCell returns the label that a cell gives, or "" if it gives none. Of ranked tags it takes the first family, as AVClass does.
func familyInCell(cell string) (string, error) {
	label := table.Label(cell)
	if namesNoFamily(label) {
		return "", nil
	}
	if match := avclassRanking.FindStringSubmatch(label); match != nil {
		return match[1], nil
	}
	if !strings.Contains(label, "|") || !avclassTags.MatchString(label) {
		return label, nil
	}
	if !avclassCategory.MatchString(label) {
		return "", errors.New("these AVClass tags do not say which is a family; have AVClass write families (-c) or whole tags (-p)")
	}
	if match := avclassFamily.FindStringSubmatch(label); match != nil {
		return match[1], nil
	}
	return "", nil
}

var (
	// microsoftName matches Type:Platform/Family.Variant!Suffix.
	microsoftName = regexp.MustCompile(`^\w+:\w+/([\w-]+)([.!@][\w.!@#-]*)?$`)
	// trendName matches the start of TYPE_FAMILY.VARIANT.
	trendName  = regexp.MustCompile(`^(TROJ|BKDR|WORM|TSPY|PE|ADW|RANSOM|Ransom|HKTL)_(\w+\.)`)
	esetPrefix = regexp.MustCompile(`(?i)^(probably )?a variant of |^not-a-virus:`)
	// prefixWord matches what vendors put before a family: a type, a platform or a way of detection.
	prefixWord = regexp.MustCompile(`(?i)^(` +
		`(trojan|troj|trj|tr)?(downloader|dropper|spy|psw|pws|banker|ransom|clicker|proxy|dldr|drop)?|` +
		`backdoor|bkdr|bds|worm|virus|virtool|hacktool|risktool|riskware|adware|spyware|grayware|ransomware|malware|mal|pua|pup|application|` +
		`rootkit|exploit|infostealer|stealer|keylogger|coinminer|packed|packer|email|net|p2p|im|irc|gamethief|ddos|` +
		`win|win32|win64|w32|w64|winnt|windows|msil|linux|unix|elf|osx|macos|android|androidos|andr|apk|java|js|vbs|html|pdf|doc|xls|script|powershell|` +
		`w97m|x97m|o97m|msoffice|heur|uds|vho|pdm|mem|variant|deepscan|behaveslike)$`)
	// genericWord matches what vendors put in place of a family.
	genericWord = regexp.MustCompile(`(?i)^(gen\d*|generic(kdz?|rx\w*)?|generik|agent\w?|malicious|suspicious|heuristic|malware)$`)
	capitalised = regexp.MustCompile(`^[A-Z][a-z]{2}`)
)

// vendorFamily reduces a vendor's detection name to its family, or to "" if the detection is generic.
// Only a name that starts with a type or a platform is a vendor's, so Allaple.A stays as it is.
func vendorFamily(label string) string {
	if match := microsoftName.FindStringSubmatch(label); match != nil {
		if genericWord.MatchString(match[1]) {
			return ""
		}
		return match[1]
	}
	name := trendName.ReplaceAllString(esetPrefix.ReplaceAllString(label, ""), "Trojan.$2")
	end := strings.IndexAny(name, ":/.")
	if end < 0 || strings.Contains(name[:end], " ") {
		return label
	}
	name, _, _ = strings.Cut(name, " ")
	isPrefix := func(word string) bool {
		return prefixWord.MatchString(word) || strings.EqualFold(word, "gen") || word == "Generic"
	}
	for word := range strings.SplitSeq(name[:end], "-") {
		if word == "" || !isPrefix(word) {
			return label
		}
	}
	generic := false
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune(":/.!@-", r) }) {
		switch {
		case genericWord.MatchString(word):
			generic = true
		case prefixWord.MatchString(word):
		case generic && !capitalised.MatchString(word): // the variant of a generic detection
			return ""
		case len(word) < 3 || strings.Trim(word, "0123456789") == "":
			return label
		default:
			return word
		}
	}
	if generic {
		return ""
	}
	return label
}
