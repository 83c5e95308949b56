package present

import (
	"fmt"
	"strings"
)

// Term is a word that a report uses, and its meaning.
type Term struct{ Name, Meaning string }

var explanationTerms = []Term{
	{"verdict", "The model's answer: a family, benign, or unknown. The best guess is the likeliest class, even if the verdict is unknown."},
	{"branch, vote", "A branch is one part of the model. Each votes for a class, and the votes are weighed."},
	{"gate", "How a hybrid network shares its attention among its backbones for this file."},
	{"view", "One way in which the model sees a file: plot, head, pairs or tokens."},
	{"plot", "The whole file as a grey picture, row by row. A zero byte is black, and 255 is white."},
	{"head", "The file's first kilobyte, where its headers lie."},
	{"pairs", "How often each byte value follows each other one."},
	{"tokens", "The words and the runs of four bytes that the file holds, wherever they lie."},
	{"similarity", "How far the tokens of two files agree, from 0 to 1."},
	{"entropy", "How random the bytes are, from 0 to 8 bits. Compressed or encrypted data is near 8."},
	{"Grad-CAM", "A heat map of the parts of the plot that raised a network's score for the class. Each map has its own scale."},
	{"stage", "A depth in the network. Early stages see fine texture, and late ones see large parts."},
	{"region", "A range of the file that speaks for the class. Its number beside the heat map is its place in the list."},
	{"weight", "A region's or a field's share of what all those listed add to the log odds."},
	{"log odds", "The logarithm of p / (1 − p). It still moves when a probability p is near 100%."},
	{"better than chance", "Blanking the top regions cost the class more than blanking random ones, in every trial."},
}

// Terms explains the words of an explanation.
func (Shown) Terms() []Term { return explanationTerms }

var evaluationTerms = []Term{
	{"best guess", "The likeliest class, whether or not the model is sure enough to name it."},
	{"verdict", "The model's answer: a family, benign, or unknown."},
	{"accuracy", "The share of samples whose best guess is right."},
	{"precision", "Of the samples taken for a class, the share that belong to it."},
	{"recall", "Of the samples of a class, the share that were taken for it."},
	{"F1", "The harmonic mean of precision and recall."},
	{"macro", "A mean in which every class counts the same."},
	{"weighted", "A mean in which each class counts by its number of samples."},
	{"95% interval", "The range in which the score would probably lie on other samples of the same kind."},
	{"baseline", "A simple method, scored on the same samples, that the model should beat."},
	{"stranger", "A sample of a family that the model does not know. Its right verdict is unknown."},
	{"calibration error", "The mean gap between the model's confidence and how often it is right."},
	{"reliability", "Samples are grouped by confidence, and each dot is a group. Below the diagonal, the model is too sure."},
	{"ablation", "The scores of the model's parts, alone or with some left out."},
	{"attack", "A deliberate change to the samples, made to mislead the model."},
	{"confusion", "Which classes were taken for which. In the matrix, a deeper blue is a larger share of the row."},
	{"epoch", "One pass of training over the samples."},
	{"loss", "The error that training lowers."},
	{"validation", "Samples that are kept out of training, to choose settings and thresholds by."},
}

// termsIn returns the terms that a page uses.
func termsIn(p Page, terms []Term) (used []Term) {
	text := strings.ToLower(fmt.Sprint(p.Document.Shown(), p.Charts))
	for _, term := range terms {
		if strings.Contains(text, strings.ToLower(term.Name)) {
			used = append(used, term)
		}
	}
	return used
}
