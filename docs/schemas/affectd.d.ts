// affectd's messages over MQTT and HTTP. 'make schemas' generates this file; do not edit it.
// A later release may add fields, and values to a list of choices. Pass over those that are new.

/** A message of GET /api/v1/events: its `event` field, and its parsed `data`. */
export type StreamMessage =
  | { name: "emotion"; data: StreamedEvent }
  | { name: "action"; data: StreamedAction }
  | { name: "started"; data: LessonStarted }
  | { name: "ended"; data: LessonEnded }
  | { name: "gap"; data: Gap };

export type Alert = "certificate_expiring" | "hot" | "outbox_in_memory" | "outbox_replaced" | "panel_fault" | "paused_by_button" | "short_of_cpu" | "store_failed" | "twin";

/** Asks how the learner seems right now, and on what grounds. */
export type AskEstimate = {
  type: "estimate";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  lesson?: string | null;
};

export type Attention = "absent" | "off_screen" | "on_screen" | "unknown";

/** What has become of a request for one sensor's baseline. */
export type BaselineState = "not_asked" | "not_taken" | "taken" | "taking";

/** Whether the baseline was taken, for each of the lesson's sensors. */
export type Baselines = {
  type: "baseline";
  sensors: Partial<Record<SensorKind, BaselineState>>;
};

export type Basis = "personal" | "population" | "self_report";

export type Cause = "bad_method" | "bad_request" | "bad_token" | "desk_busy" | "desk_offline" | "in_lesson" | "key_reused" | "lesson_ended" | "not_allowed" | "not_found" | "not_your_class" | "paused" | "rate_limited" | "refused" | "storage_failed" | "too_large" | "too_many_streams" | "too_slow" | "unavailable" | "unknown_host";

/** A Bloom filter of pseudonyms. It may wrongly say that it has one, but never misses one. */
export type Census = {
  type: "census";
  words: Array<number>;
};

export type ClosedLesson = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  phase: "ended";
  cause: "asked" | "consent" | "program_gone" | "time_up" | "unit";
};

export type Command = StartLesson | Renew | EndLesson | Pause | Resume | Forget | TakeBaseline | SelfReport | TaskOutcome | AskEstimate | PracticePrompt;

/** `pilot` lets a unit keep the cues' outputs, and lets observers note what they see. */
export type Consent = {
  /** @default false */
  camera?: boolean;
  /** @default false */
  microphone?: boolean;
  /** @default false */
  eeg?: boolean;
  /** @default false */
  store?: boolean;
  /** @default false */
  pilot?: boolean;
};

export type Cue = "activity" | "eeg" | "face" | "gaze" | "posture" | "self_report" | "voice";

/** A cue that has nothing to go on is left out. */
export type CueExpressions = {
  face?: Recognised | null;
  voice?: Recognised | null;
};

/** `lesson` is null unless the desk is busy with one of the token's classes. */
export type DeskView = {
  desk: string;
  room: string;
  online: boolean;
  busy: boolean;
  lesson: string | null;
};

export type DeskViews = {
  desks: Array<DeskView>;
};

/**
 * How the learner seems at one moment of a lesson.
 *
 * `expressions` is there during a practice prompt only: the learner is then acting.
 * `imagined` is true while a report holds that answered a prompt, and was not about the work.
 */
export type Emotion = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  seq: number;
  offset_s: number;
  state: State;
  confidence: number;
  since_s: number;
  basis: Basis;
  states: States;
  expression: Expression;
  attention: Attention;
  pad: Pad;
  cues: Array<Cue>;
  learning_emotion?: LearningEmotion | null;
  /** @default false */
  wants_report?: boolean;
  expressions?: CueExpressions | null;
  /** @default false */
  imagined?: boolean;
};

/** With `lesson`, ends only that one, so that a delayed command spares its successor. */
export type EndLesson = {
  type: "lesson.end";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  lesson?: string | null;
};

export type EnrolledLearner = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  subject: string;
  school_id: string;
  class: string;
  desk: string;
  consent: Consent;
};

export type EnrolledLearners = {
  learners: Array<EnrolledLearner>;
};

export type Error = "in_lesson" | "malformed" | "no_lesson" | "other_card" | "paused" | "rate_limited" | "stale" | "storage_failed" | "too_large" | "twin" | "unavailable";

/** `emotion` is what an event would say now; its seq is the one that the next event gets. */
export type Estimate = {
  type: "estimate";
  emotion: Emotion;
  cues: Partial<Record<Cue, Standing>>;
  personal_model: Personal;
};

export type Event = {
  specversion: "1.0";
  type: "affectd.emotion.v1";
  source: string;
  id: string;
  time: string;
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  subject: string;
  data: Emotion;
};

export type Expression = "angry" | "disgust" | "fear" | "happy" | "neutral" | "sad" | "surprise" | "unknown";

/** A self-report. It is `prompted` if it is about a guided prompt, and not about the work. */
export type FeelingReport = {
  manikin?: Manikin | null;
  pad?: Pad | null;
  emotion?: "neutral" | "angry" | "anxious" | "bored" | "concentrating" | "confused" | "contempt" | "curious" | "disgusted" | "excited" | "fearful" | "frustrated" | "happy" | "hopeful" | "interested" | "proud" | "relaxed" | "sad" | "shamed" | "surprised" | "triumphant" | null;
  /** @default false */
  prompted?: boolean;
} & ({ manikin: {}; pad?: null; emotion?: null } | { pad: {}; manikin?: null; emotion?: null } | { emotion: {}; manikin?: null; pad?: null });

/**
 * Erases all that the unit holds about `subject` and `subjects`, and ends their lesson.
 *
 * With `card`, only the unit whose status names that card replies with success. With `census`,
 * the reply also sums up whom else the unit holds anything about. With `only_pilot`, it erases
 * only what was kept for a pilot, and ends only a lesson that keeps more of that.
 */
export type Forget = {
  type: "forget";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  subject?: string | null;
  /** @default [] */
  subjects?: Array<string>;
  card?: string | null;
  /** @default false */
  census?: boolean;
  /** @default false */
  only_pilot?: boolean;
} & ({ subject: {} } | { subjects: {} });

/** Some messages are gone: the server has restarted, or they were too old or were erased. */
export type Gap = {
  cause: "dropped" | "restart";
};

export type Kind = "activating_stimulus" | "break" | "calming_stimulus" | "easier_task" | "encouragement" | "harder_task" | "hint" | "tell_teacher" | "worked_example";

/** The eight of the NORA tutoring system. */
export type LearningEmotion = "anger" | "boredom" | "confusion" | "contempt" | "curiosity" | "disgust" | "eureka" | "frustration";

/** A lesson is over. Nothing of it follows. */
export type LessonEnded = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  cause: "asked" | "consent" | "program_gone" | "time_up" | "unit";
};

/** Without `desk`, it is the learner's usual one. Without `minutes`, the unit's limit holds. */
export type LessonRequest = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  subject: string;
  desk?: string | null;
  minutes?: number | null;
};

/** A lesson has begun, whoever started it. */
export type LessonStarted = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  subject: string;
  desk: string;
};

/** The lesson that is on. `sensors` are those that it has open whenever it is not paused. */
export type LessonTerms = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  sensors: Array<SensorKind>;
  store: boolean;
  lease_s?: number | null;
  /** @default false */
  pilot?: boolean;
};

/** Self-Assessment Manikin ratings. 9 is the most pleased, aroused or in control. */
export type Manikin = {
  pleasure: number;
  arousal: number;
  dominance: number;
};

export type NamedEmotion = "angry" | "anxious" | "bored" | "concentrating" | "confused" | "contempt" | "curious" | "disgusted" | "excited" | "fearful" | "frustrated" | "happy" | "hopeful" | "interested" | "proud" | "relaxed" | "sad" | "shamed" | "surprised" | "triumphant";

export type Nearby = {
  emotion: NamedEmotion;
  distance: number;
};

/**
 * `sensors` and `store` follow from the learner's consent. `latest` is null unless it is fresh.
 *
 * `panel` is the link to the learner's page. `stream_token` opens the stream of this one lesson.
 * Only the program that started the lesson gets those two.
 */
export type OpenLesson = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  subject: string;
  desk: string;
  phase: "down" | "offline" | "paused" | "pausing" | "running" | "twin";
  paused_by: Array<PausedBy>;
  sensors: Array<SensorKind>;
  store: boolean;
  latest: Event | null;
  panel: string | null;
  stream_token: string | null;
};

export type OpenLessons = {
  lessons: Array<OpenLesson>;
};

export type OutboxHealth = {
  depth: number;
  dropped: number;
};

export type Outcome = "hint" | "right" | "skipped" | "wrong";

export type Pad = {
  pleasure: number;
  arousal: number;
  dominance: number;
};

/** Closes the sensors, and publishes no events until resumed. With `lesson`, only that one. */
export type Pause = {
  type: "pause";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  lesson?: string | null;
};

/** Why a lesson's sensors are closed. The first two last until `resume`. */
export type PausedBy = "button" | "empty_seat" | "lease" | "no_broker" | "panel_fault" | "tutor" | "twin";

/** What each MQTT topic carries, by the topic's last word. */
export type Payloads = {
  emotion: Event;
  status: Status;
  command: Command;
  reply: Reply;
};

export type Personal = "needs_more_reports" | "off" | "voting";

export type Phase = "idle" | "paused" | "running";

/** Whether the unit keeps the cues' outputs, whenever its lesson is not paused. */
export type PilotState = "failed" | "keeping" | "off" | "unsure_who";

/** The learner acts an emotion for this long; 0 ends the prompt. The unit is not told which. */
export type PracticePrompt = {
  type: "practice_prompt";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  /** @default 15 */
  seconds?: number;
  lesson?: string | null;
};

/** Why a request was refused. `code` is for programs, and `error` for people. */
export type Problem = {
  code: Cause;
  error: string;
};

/** What one cue alone makes of the learner's expression. */
export type Recognised = {
  expression: Expression;
  confidence: number;
};

/**
 * Extends the lease to `offset_s` plus `lease_s`, on the lesson's own clock.
 *
 * `offset_s` is the latest that the unit has told, plus the time that has passed since. With
 * `pause` it first pauses the lesson. It never resumes one. `paused_from_s` goes with `pause`:
 * it is when the learner asked for the pause, and a pilot's seconds since then are erased.
 */
export type Renew = {
  type: "lesson.renew";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  /** @default 0 */
  offset_s?: number;
  /** @default false */
  pause?: boolean;
  paused_from_s?: number | null;
};

/** `offset_s` is the lesson's clock as the unit replied. */
export type Renewed = {
  type: "lease";
  offset_s: number;
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  subject: string;
  paused_by: Array<PausedBy>;
};

/**
 * `id` is null when the command had none that could be read.
 *
 * `now` comes with the error `stale`. It is the unit's clock, by which to date another try.
 */
export type Reply = {
  id: string | null;
  ok: boolean;
  error?: Error | null;
  result?: Started | Renewed | Baselines | Understood | Estimate | Census | null;
  now?: string | null;
};

/** What kind of feeling it was. For `upset` and `frustrated`, the teacher has been called. */
export type ReportReceipt = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  mood: ReportedMood;
};

/** The kinds of report that call for different answers. */
export type ReportedMood = "bored" | "confused" | "fine" | "frustrated" | "good" | "upset";

/** Ends a pause of the tutor's, or at an empty seat. With `lesson`, only in that one. */
export type Resume = {
  type: "resume";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  lesson?: string | null;
};

/** With `dry_run`, nothing is saved. Learners who are not listed are left as they are. */
export type RosterRequest = {
  /** a list of up to 2,000 learners */
  learners: Array<RosterRow>;
  /** @default false */
  dry_run?: boolean;
};

/** One result for each row, in the same order. */
export type RosterResults = {
  learners: Array<RowResult>;
};

/**
 * A learner to add or change. What is left out stays as it is.
 *
 * `new` says that this is not the namesake whom an earlier reply named.
 */
export type RosterRow = {
  subject?: string | null;
  /**
   * up to 80 plain letters
   * @default ""
   */
  school_id?: string;
  /**
   * up to 80 plain letters
   * @default ""
   */
  name?: string;
  class?: string | null;
  desk?: string | null;
  /** @default {} */
  consent?: Partial<Record<"camera" | "eeg" | "microphone" | "pilot" | "store", boolean>>;
  /** @default false */
  new?: boolean;
};

/**
 * What became of a row. `maybe` lists the namesakes that it may be about.
 *
 * `withheld` lists the consents that it gave in vain, as they had been withdrawn.
 */
export type RowResult = {
  result: "added" | "changed" | "skipped" | "unchanged";
  subject: string | null;
  reason: string | null;
  maybe: Array<string>;
  withheld: Array<string>;
};

/**
 * With `imagined`, the feeling answers a prompt and is not about the work. It trains the
 * personal model like any other, and its events are marked.
 */
export type SelfReport = {
  type: "self_report";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  manikin?: Manikin | null;
  pad?: Pad | null;
  emotion?: "neutral" | "angry" | "anxious" | "bored" | "concentrating" | "confused" | "contempt" | "curious" | "disgusted" | "excited" | "fearful" | "frustrated" | "happy" | "hopeful" | "interested" | "proud" | "relaxed" | "sad" | "shamed" | "surprised" | "triumphant" | null;
  /** @default false */
  imagined?: boolean;
  lesson?: string | null;
} & ({ manikin: {}; pad?: null; emotion?: null } | { pad: {}; manikin?: null; emotion?: null } | { emotion: {}; manikin?: null; pad?: null });

export type SensorHealth = {
  state: SensorState;
  /** @default 0 */
  dropped?: number;
};

export type SensorKind = "camera" | "eeg" | "microphone";

export type SensorState = "closed" | "failed" | "not_allowed" | "not_fitted" | "ok" | "opening";

/** The work that a unit leaves out while it is short of CPU, in the order in which it goes. */
export type Spared = "eyes" | "frames" | "hands";

export type Standing = "missing" | "poor" | "supports" | "usable";

/**
 * `sensors` are those consented to; no other is opened.
 *
 * With `lease_s`, they are open only while `lesson.renew` keeps coming. The lesson ends after
 * `minutes`, or at the unit's own limit. It first ends a lesson that is paused at an empty seat,
 * or whose id is `replaces`. `pilot` is the consent for the unit to keep the cues' outputs.
 */
export type StartLesson = {
  type: "lesson.start";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  subject: string;
  /** @default [] */
  sensors?: Array<SensorKind>;
  /** @default false */
  store?: boolean;
  /** @default {} */
  weights?: Partial<Record<Cue, number>>;
  lease_s?: number | null;
  minutes?: number | null;
  replaces?: string | null;
  /** @default false */
  pilot?: boolean;
};

/** `sensors` are those that are consented to, fitted and lawful: the ones that open. */
export type Started = {
  type: "lesson";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  sensors: Array<SensorKind>;
};

export type State = "bored" | "confused" | "frustrated" | "interested" | "neutral" | "unknown";

export type States = {
  interested: number;
  neutral: number;
  confused: number;
  frustrated: number;
  bored: number;
};

/**
 * `lesson` and `sensors` are left out while the sense service is down.
 *
 * `card` names the storage that holds the unit's files. `connection` is new with each connection
 * to the broker, by which a unit tells its own status from a twin's. A unit that gives `lesson`
 * but no `pilot` is too old for a pilot, and refuses the arguments that belong to one.
 */
export type Status = {
  online: boolean;
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  version: string;
  lesson?: Phase | null;
  sensors?: Partial<Record<SensorKind, SensorHealth>> | null;
  temperature_c?: number | null;
  outbox?: OutboxHealth | null;
  refused?: number | null;
  certificate_expires?: string | null;
  /** @default [] */
  alerts?: Array<Alert>;
  terms?: LessonTerms | null;
  /** @default [] */
  paused_by?: Array<PausedBy>;
  /** @default false */
  button?: boolean;
  card?: string | null;
  connection?: string | null;
  pilot?: PilotState | null;
  /** @default [] */
  spared?: Array<Spared>;
};

/** What the feedback rules suggest. If it is `late`, it is too old to act on. */
export type StreamedAction = {
  source: string;
  subject: string;
  lesson: string;
  offset_s: number;
  rule: string;
  action: Kind;
  message: string;
  tone: Tone;
  /** @default false */
  late?: boolean;
};

/**
 * An emotion event. If it is `late`, it is too old to act on.
 *
 * `missed` counts the events of this lesson that were lost on their way from the unit.
 */
export type StreamedEvent = {
  specversion: "1.0";
  type: "affectd.emotion.v1";
  source: string;
  id: string;
  time: string;
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  subject: string;
  data: Emotion;
  /** @default 0 */
  missed?: number;
  /** @default false */
  late?: boolean;
};

/**
 * The learner is about to sit calmly, face the screen, and say a few neutral sentences.
 *
 * The reply comes at once. With `check` nothing begins, and it tells how the last request went.
 */
export type TakeBaseline = {
  type: "baseline";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  /** @default false */
  check?: boolean;
  lesson?: string | null;
};

/**
 * How a task went. `item` names the question, `skill` what it practises, and `kind` its sort.
 *
 * Those three are for the tutor's records. The unit neither uses, keeps nor repeats them.
 */
export type TaskOutcome = {
  type: "task_outcome";
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  id: string;
  sent_at: string;
  outcome: Outcome;
  time_on_task_s?: number | null;
  item?: string | null;
  skill?: string | null;
  kind?: string | null;
  lesson?: string | null;
};

/** The unit has taken the outcome. `stored` says whether the tutor keeps it after the lesson. */
export type TaskReceipt = {
  /** 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit */
  lesson: string;
  stored: boolean;
};

/**
 * How a task went. `item` names the question, and `skill` what it practises.
 *
 * `kind` is the sort of task, such as "quiz", for the feedback rules.
 */
export type TaskReport = {
  outcome: Outcome;
  item?: string | null;
  skill?: string | null;
  kind?: string | null;
  time_on_task_s?: number | null;
};

export type Tone = "calm" | "cheerful" | "concerned" | "neutral" | "warm";

/** `helps_learning` is about the first of `nearest`. */
export type Understood = {
  type: "report";
  state: State;
  nearest: Array<Nearby>;
  helps_learning: boolean;
  personal_model: Personal;
};
