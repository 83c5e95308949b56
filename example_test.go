package malkin_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/malkin-project/malkin"
	"github.com/malkin-project/malkin/internal/testkit"
)

func ExampleModel_Classify() {
	model, err := malkin.Starter() // or malkin.Open("families.malkin")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	file := strings.NewReader(strings.Repeat("A harmless file. ", 100))
	r, err := model.Classify(context.Background(), "note.txt", file, file.Size(), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Status, r.Family.Verdict, r.Action)
	// Output: ok unknown review
}

func ExampleModel_Scan() {
	model, err := malkin.Starter()
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	for r, err := range model.Scan(context.Background(), []string{"LICENSE", "no-such-file"}, &malkin.Options{Facts: true}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(r.Path, r.Status, r.Named())
	}
	// Output:
	// LICENSE ok false
	// no-such-file unreadable false
}

func ExampleTrain() {
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	data := testkit.Families(filepath.Join(dir, "data"), 40, "Alpha", "Beta") // a folder of made-up files for each class

	options := &malkin.TrainOptions{Settings: map[string]string{"epochs": "8"}}
	scores, err := malkin.Train(context.Background(), []string{data}, filepath.Join(dir, "families.malkin"), options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores.Samples, "test samples; better than chance:", scores.Accuracy > 0.5)
	// Output: 12 test samples; better than chance: true
}
