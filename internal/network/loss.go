package network

import . "github.com/gomlx/gomlx/core/graph"

// Objective is cross-entropy, plus Aux times that of each auxiliary head, plus
// Distil times the KL divergence from a teacher at a temperature.
type Objective struct{ Aux, Distil, Temperature float64 }

// Loss builds the objective. Both targets and teacher are [batch, classes], with
// each row a distribution scaled by the sample's share of the batch's loss.
// The teacher's is taken at the temperature, and is zero for a sample that has none.
func (o Objective) Loss(out Output, targets, teacher *Node) *Node {
	crossEntropy := func(logits, targets *Node) *Node { return Neg(ReduceAllSum(Mul(targets, LogSoftmax(logits, 1)))) }
	loss := crossEntropy(out.Logits, targets)
	for _, aux := range out.Aux {
		loss = Add(loss, MulScalar(crossEntropy(aux.Logits, targets), o.Aux))
	}
	if o.Distil == 0 {
		return loss
	}
	const tiny = 1e-20
	distribution := Div(teacher, AddScalar(ReduceAndKeep(teacher, ReduceSum, 1), tiny))
	negativeEntropy := ReduceAllSum(Mul(teacher, Log(AddScalar(distribution, tiny))))
	divergence := Add(crossEntropy(DivScalar(out.Logits, o.Temperature), teacher), negativeEntropy)
	return Add(loss, MulScalar(divergence, o.Distil*o.Temperature*o.Temperature))
}
