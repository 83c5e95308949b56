package result

// Explanation is the evidence in one file for one class.
type Explanation struct {
	*Result
	// Class is the class explained, and Probability the model's for it.
	Class       string  `json:"class"`
	Probability float64 `json:"probability"`
	// Views holds the share of the evidence that came from "plot", "head", "pairs" and "tokens".
	// A view that cannot speak for the class is absent.
	Views map[string]float64 `json:"views"`
	// KnownSamples lists the samples of the class that the file is most like, the nearest first.
	KnownSamples []CitedSample `json:"known_samples,omitempty"`
	// SharedStrings and SharedRanges say what the file shares with them, the most distinctive first.
	SharedStrings []SharedString `json:"shared_strings,omitempty"`
	SharedRanges  []SharedRange  `json:"shared_ranges,omitempty"`
	// Regions lists ranges of the file, the most important first. It is empty for a sample given as views.
	Regions []Region `json:"regions"`
	// Fields lists the parts of the first kilobyte that mattered, for a model that reads the head view.
	Fields []Field `json:"header_fields,omitempty"`
	// Check tests the regions.
	Check *Check   `json:"check,omitempty"`
	Maps  []Map    `json:"maps"`
	Notes []string `json:"notes,omitempty"`
}

// CitedSample is a sample in the model's index that a file is like.
type CitedSample struct {
	KnownSample
	// Tokens counts the sampled tokens that the two share, and Distinctive those of them that belong to the class alone.
	Tokens      int `json:"shared_tokens"`
	Distinctive int `json:"distinctive_tokens"`
}

// SharedString is a word that a file shares with known samples, at its first place in the file.
type SharedString struct {
	// Text is its first 200 letters.
	Text   string `json:"text"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
	// Wide is set if it is in UTF-16LE there.
	Wide bool `json:"wide,omitempty"`
	// Distinctiveness is 1 for a word that persists in the class and is in no other.
	// It is 0 for one that another class holds too, or that is common in harmless programs.
	Distinctiveness float64 `json:"distinctiveness"`
	// Samples are the positions in [Explanation.KnownSamples], from 0, of those that hold it.
	Samples []int `json:"samples"`
}

// SharedRange is a range of a file in which distinctive tokens that it shares with known samples lie close together.
// An index holds a sample of each file's tokens, so not every byte of the range need be shared.
type SharedRange struct {
	Offset  int64  `json:"offset"`
	Length  int64  `json:"length"`
	Section string `json:"section"`
	// Tokens counts those tokens, and Distinctiveness is the sum of theirs.
	Tokens          int     `json:"tokens"`
	Distinctiveness float64 `json:"distinctiveness"`
	// Samples are the positions in [Explanation.KnownSamples], from 0, of those that hold any of them.
	Samples []int `json:"samples"`
}

// Region is a range of a file that speaks for a class.
type Region struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
	// Section names where most of it lies. It is empty for a file that has no sections.
	Section string `json:"section"`
	// Weight is its share of what all the regions add to the class's log odds.
	Weight float64 `json:"weight"`
	// View is the view in which it was found.
	View    string   `json:"view"`
	Strings []string `json:"strings"`
	// Imports lists the imported functions that are named in it, as library!function.
	Imports []string `json:"imports"`
	// Preview is its first bytes, in hex.
	Preview string `json:"preview"`
}

// Field is a part of a header that speaks for a class.
type Field struct {
	Name   string `json:"name"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
	// Value is its first bytes, in hex.
	Value string `json:"value"`
	// Weight is its share of what all the fields add to the class's log odds.
	Weight float64 `json:"weight"`
}

// Check compares blanking the top regions with blanking random ones of the same sizes.
type Check struct {
	Regions int   `json:"regions"`
	Bytes   int64 `json:"bytes"`
	// Drop is the fall in the class's probability, and RandomDrop its mean over the Trials.
	Drop       float64 `json:"drop"`
	RandomDrop float64 `json:"random_drop"`
	// LogOddsDrop and RandomLogOddsDrop are the same in log odds, which still move when a probability is near 1.
	LogOddsDrop       float64 `json:"log_odds_drop"`
	RandomLogOddsDrop float64 `json:"random_log_odds_drop"`
	Trials            int     `json:"trials"`
	// BetterThanChance is set when the top regions cost more than the random ones did in every trial.
	BetterThanChance bool `json:"better_than_chance"`
}

// Map is the Grad-CAM of one branch at the chosen stage: Side rows of Side values from 0 to 1.
type Map struct {
	Branch string    `json:"branch"`
	Stage  int       `json:"stage"`
	Side   int       `json:"side"`
	Heat   []float32 `json:"heat"`
}
