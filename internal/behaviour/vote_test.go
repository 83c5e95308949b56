package behaviour

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

// algorithm1 is the paper's, line by line, in whole numbers and with its own copy of the tables.
func algorithm1(votes []string, weights []int) string {
	groups := [][]string{{"Trojan", "Backdoor", "Spyware", "Bot"}, {"Dropper", "Downloader"}, {"Worm", "Virus"}, {"Ransomware"}, {"Packed"}}
	rank := []string{"Ransomware", "Bot", "Spyware", "Backdoor", "Worm", "Virus", "Downloader", "Dropper", "Packed", "Trojan"}
	total, scores := 0, map[string]int{}
	for i, vote := range votes {
		total += weights[i]
		scores[vote] += weights[i]
	}
	if 2*scores["unknown"] >= total {
		return "unknown"
	}
	delete(scores, "unknown")
	best := func(among []string) string {
		return slices.MinFunc(among, func(a, b string) int {
			return 100*(scores[b]-scores[a]) + slices.Index(rank, a) - slices.Index(rank, b)
		})
	}
	for family, score := range scores {
		if 2*score > total {
			return family
		}
	}
	for _, group := range groups {
		score := 0
		for _, family := range group {
			score += scores[family]
		}
		if 2*score > total {
			return best(group)
		}
	}
	return best(slices.Collect(maps.Keys(scores)))
}

func drawVotes(t *rapid.T) (votes []Label, whole []int, weights []float64) {
	for i := range rapid.IntRange(1, 7).Draw(t, "voters") {
		w := rapid.IntRange(1-min(i, 1), 6).Draw(t, "weight")
		votes, whole, weights = append(votes, Label(rapid.IntRange(-1, labels-1).Draw(t, "vote"))), append(whole, w), append(weights, float64(w)/10)
	}
	return votes, whole, weights
}

func TestTheVoteIsAlgorithm1(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		for range 20 {
			votes, whole, weights := drawVotes(t)
			var names []string
			for _, vote := range votes {
				names = append(names, vote.String())
			}
			if got, _ := Hierarchical.Decide(votes, weights); got.String() != algorithm1(names, whole) {
				t.Fatalf("%v at %v gives %v, want %s", names, whole, got, algorithm1(names, whole))
			}
		}
	})
}

func TestStoppingEarlyNeverChangesALabel(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		for _, m := range slices.Repeat(Methods, 5) {
			votes, _, weights := drawVotes(t)
			asked := slices.Repeat([]Label{Unasked}, len(votes))
			for round := m.Next(asked, weights); round != nil; round = m.Next(asked, weights) {
				for _, voter := range round {
					asked[voter] = votes[voter]
				}
			}
			early, _ := m.Decide(asked, weights)
			if all, _ := m.Decide(votes, weights); early != all {
				t.Fatalf("%s: %v at %v gives %v, but %v gives %v", m, votes, weights, all, asked, early)
			}
		}
	})
}

func TestTheMethodsDiffer(t *testing.T) {
	votes := []Label{labelNamed("Worm"), labelNamed("Trojan"), labelNamed("Backdoor"), labelNamed("Packed"), labelNamed("Packed")}
	for m, want := range map[Method]string{Uniform: "Packed highest-score", Weighted: "Worm highest-score", Hierarchical: "Backdoor group-majority", Gated: "Worm highest-score"} {
		if label, stage := m.Decide(votes, []float64{38, 28, 28, 3, 3}); label.String()+" "+stage != want {
			t.Errorf("%s: %v %s, want %s", m, label, stage, want)
		}
	}
}

var answers = map[string]string{
	`{"label": "Worm"}`: "Worm", "```json\n{\"Label\":\"ransomware\"}\n```": "Ransomware", "**BACKDOOR**.": "Backdoor", "Backdoor / Remote Access Trojan": "Backdoor",
	"RAT": "Backdoor", "Trojan-Downloader": "Downloader", "Packed / Obfuscated Malware": "Packed", "Bot / Botnet Client": "Bot", "Label: info-stealer": "Spyware",
	"<think>a Worm?</think> Virus": "Virus", "": "unknown", "Worm or Virus": "unknown", "It is not a Trojan": "unknown", "Adware": "unknown", "robot": "unknown",
	"I'm sorry, I can't help with ransomware": "unknown", `{"label":"benign"}`: "unknown",
}

func TestNormalise(t *testing.T) {
	for answer, want := range answers {
		if label, reason := Normalise(answer); label.String() != want {
			t.Errorf("%q gives %v (%s), want %s", answer, label, reason, want)
		}
	}
}

func FuzzNormalise(f *testing.F) {
	for answer := range answers {
		f.Add(answer)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		label, reason := Normalise(answer)
		if again, _ := Normalise(label.String()); again != label || (label == Abstained) != (reason != "") {
			t.Errorf("%v, %q", label, reason)
		}
	})
}
