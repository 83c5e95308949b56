package llm

import (
	"context"
	"errors"
	"net/http"
	"regexp"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"
)

var reasoningModel = regexp.MustCompile(`^(gpt-[5-9]|o\d)`)

// newOpenAI speaks chat completions, as OpenAI, llama.cpp and vLLM do.
func newOpenAI(c Config, key string, client *http.Client) adapter {
	options := []option.RequestOption{option.WithBaseURL(c.URL), option.WithHTTPClient(client), option.WithMaxRetries(0)}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	// Not openai.NewClient, which reads OPENAI_API_KEY and would send it to any server.
	service := openai.NewChatCompletionService(options...)
	reasons := c.ReasoningEffort != "none" && (c.ReasoningEffort != "" || reasoningModel.MatchString(c.Model))
	return func(ctx context.Context, q request) (Answer, error) {
		params := openai.ChatCompletionNewParams{
			Model: c.Model, ReasoningEffort: shared.ReasoningEffort(c.ReasoningEffort),
			Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(q.System), openai.UserMessage(q.User)},
		}
		if q.maxTokens > 0 {
			params.MaxCompletionTokens = openai.Int(q.maxTokens)
		}
		// llama.cpp would otherwise sample at 0.8, and a model that is reasoning rejects any temperature.
		if !reasons && !q.noTemperature {
			params.Temperature = openai.Float(0)
		}
		if !c.Unconstrained {
			params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
				JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "label", Strict: openai.Bool(true), Schema: q.schema()},
			}
		}
		completion, err := service.New(ctx, params)
		if e, ok := errors.AsType[*openai.Error](err); ok {
			return Answer{}, failure(e.Response)
		} else if err != nil {
			return Answer{}, err
		}
		answer := Answer{InputTokens: completion.Usage.PromptTokens, OutputTokens: completion.Usage.CompletionTokens}
		if len(completion.Choices) == 0 {
			return answer, errors.New("the reply has no choices; is the url that of a chat completions API?")
		}
		choice := completion.Choices[0]
		answer.Text = choice.Message.Content
		if choice.Message.Refusal != "" || choice.FinishReason == "content_filter" {
			answer.Stop = Refused
		} else if choice.FinishReason == "length" {
			answer.Stop = CutOff
		}
		return answer, nil
	}
}
